// Package pgerror sorts PostgreSQL's errors, for the control database and the source alike.
package pgerror

import (
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
)

// Lost connections, conflicts with replay, exhausted resources, lock timeouts, shutdowns, and I/O errors.
var transientCodes = []string{"08", "40", "53", "55P03", "57", "58"}

// IsTransient reports whether the same statement could succeed later.
func IsTransient(err *pgconn.PgError) bool {
	return err.SeverityUnlocalized == "FATAL" ||
		slices.ContainsFunc(transientCodes, func(prefix string) bool { return strings.HasPrefix(err.Code, prefix) })
}
