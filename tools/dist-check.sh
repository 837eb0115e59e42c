#!/bin/sh
# Runs the main job with programs that lie outside the checkout: first those in this machine's
# archive from `make dist`, then those that `go install` builds from this repository's last commit.
set -eu
version=$1 module=github.com/spillway-reports/spillway
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

name=spillway_${version}_$(go env GOOS)_$(go env GOARCH)
tar -C "$work" -xzf "dist/$name.tar.gz"
[ "$("$work/$name/spillway" --version)" = "spillway version $version" ]

GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0="url.file://$PWD.insteadOf" GIT_CONFIG_VALUE_0="https://$module" \
	GOPRIVATE=$module GOBIN="$work/installed" CGO_ENABLED=0 go install "$module/cmd/...@$(git rev-parse HEAD)"

for programs in "$work/$name" "$work/installed"; do
	"$programs/worker" --version
	(cd "$work" && "$programs/spillway" dev --demo)
	go test -count=1 -run 'TestATenantRequestsPollsDownloadsAndDeletesAReport|TestTheCommandLineRuns' ./e2e -programs "$programs"
done
