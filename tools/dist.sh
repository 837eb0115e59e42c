#!/bin/sh
# Builds an archive in dist/ for each platform. Usage: dist.sh VERSION OS/ARCH...
set -eu
version=$1
shift
rm -rf dist
for platform; do
	os=${platform%/*} arch=${platform#*/}
	name=spillway_${version}_${os}_$arch
	CGO_ENABLED=0 GOOS=$os GOARCH=$arch go build -trimpath \
		-ldflags "-s -w -X github.com/spillway-reports/spillway/internal/release.stamp=$version" -o "dist/$name/" ./cmd/...
	cp -R LICENSE README.md CHANGELOG.md docs "dist/$name/"
	mkdir "dist/$name/deploy"
	cp -R deploy/helm deploy/monitoring "dist/$name/deploy/"
	tar -C dist -czf "dist/$name.tar.gz" "$name"
	rm -r "dist/$name"
	echo "dist/$name.tar.gz"
done
cd dist
openssl sha256 -r ./*.tar.gz >SHA256SUMS
