#!/bin/sh
# Installs the programs that are missing: by default the servers that the demo starts, with `test`
# also what only the tests need, with `lint` what the checks of the console need, and with `alerts` promtool.
set -eu

have() {
	command -v "$1" >/dev/null 2>&1 && return
	for dir in /usr/sbin /usr/lib/postgresql/*/bin /usr/pgsql-*/bin /opt/homebrew/opt/postgresql*/bin /usr/local/opt/postgresql*/bin; do
		[ -x "$dir/$1" ] && return
	done
	return 1
}

debian="" homebrew=""
need() {
	have "$1" || { debian="$debian $2" homebrew="$homebrew $3"; }
}
case ${1:-} in
lint) need npm npm node ;;
alerts) need promtool prometheus prometheus ;;
*)
	need initdb postgresql postgresql@17
	need redis-server redis-server redis
	;;
esac
if [ "${1:-}" = test ]; then
	need pgbouncer pgbouncer pgbouncer
	need curl curl curl
	have google-chrome || have chromium-browser || [ -d "/Applications/Google Chrome.app" ] || need chromium chromium google-chrome
fi
[ -n "$debian" ] || exit 0

give_up() {
	echo "$1 Install these packages, then run make again:$debian" >&2
	exit 1
}

if command -v apt-get >/dev/null 2>&1; then
	sudo=""
	if [ "$(id -u)" != 0 ]; then
		command -v sudo >/dev/null 2>&1 || give_up "apt-get needs root, and there is no sudo."
		sudo=sudo
	fi
	echo "Installing with ${sudo:+sudo }apt-get:$debian"
	$sudo apt-get update -qq || give_up "apt-get update failed."
	$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends $debian >/dev/null ||
		give_up "apt-get install failed."
	# Debian starts what it installs. Spillway runs private copies, so these would only be left behind.
	for package in $debian; do
		$sudo systemctl disable --now "$package" >/dev/null 2>&1 || $sudo service "$package" stop >/dev/null 2>&1 || true
	done
elif command -v brew >/dev/null 2>&1; then
	echo "Installing with Homebrew:$homebrew"
	brew install $homebrew
else
	give_up "Found neither apt-get nor Homebrew."
fi
