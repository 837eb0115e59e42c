apiVersion: v2
name: spillway
description: A report service for PostgreSQL that cannot take your database down.
type: application
version: 0.1.0
kubeVersion: ">=1.30.0-0"
