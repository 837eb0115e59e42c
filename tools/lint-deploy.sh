#!/bin/sh
# Checks deploy/ as far as that can be done without a container engine.
set -eu
PATH=$PWD/bin/deploy-tools/bin:$PATH
if ! { command -v helm && command -v docker-compose; } >/dev/null; then
	command -v micromamba >/dev/null || {
		echo "Install helm and docker-compose; or micromamba, which then fetches them from conda-forge." >&2
		exit 1
	}
	micromamba create --yes --quiet --prefix "$PWD/bin/deploy-tools" --channel conda-forge kubernetes-helm=4.2 docker-compose=5.5
fi
tools/install-programs.sh alerts

docker-compose --file deploy/compose.yaml config --quiet
promtool check rules deploy/monitoring/alerts.yaml
promtool test rules deploy/monitoring/alerts_test.yaml
helm lint --strict deploy/helm/spillway --values deploy/helm/example.yaml
go test -count=1 -tags helm ./deploy
