#!/bin/sh
# Makes the certificate, the tokens and .env, and keeps any that exist. Arguments are more names or addresses to certify.
set -eu
cd "$(dirname "$0")"
umask 077
mkdir -p secrets
names=IP:127.0.0.1
for name in localhost ingest search continuity "$@"; do
    # A client checks an address against the IP entries only.
    case $name in
    *:*) kind=IP check=-checkip ;;
    *[!0-9.]*) kind=DNS check=-checkhost ;;
    *) kind=IP check=-checkip ;;
    esac
    names="$names,$kind:$name"
    if [ -f secrets/key.pem ] && [ $# -gt 0 ] &&
        openssl x509 -in secrets/cert.pem -noout "$check" "$name" | grep -q 'NOT match'; then
        echo "secrets/cert.pem is not for $name. Delete secrets/key.pem, and run this again with every name." >&2
        exit 1
    fi
done
[ -f secrets/key.pem ] || openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 825 \
    -subj /CN=threadline -addext "subjectAltName=$names" -out secrets/cert.pem -keyout secrets/key.pem
for token in token read-token; do
    [ -f "secrets/$token" ] || openssl rand -hex 32 >"secrets/$token"
done
uid=$(id -u)
if [ "$uid" = 0 ]; then
    uid=1000
    chown "$uid" secrets/*
    echo "The containers run as user $uid, who must be able to read the agents' folders." >&2
fi
[ -f .env ] || cat >.env <<END
THREADLINE_UID=$uid
THREADLINE_HOST_NAME='$(uname -n)'
THREADLINE_AGENTS_HOME='$HOME'
# For the fleet profile: the home that the fleet's agents write to.
THREADLINE_FLEET_HOME=/srv/agents
THREADLINE_REDIS_PASSWORD=$(openssl rand -hex 16)
END
# Docker would make a missing folder for root, and the agent could then not use it.
mkdir -p "$HOME/.claude" "$HOME/.codex"
echo "The certificate and the tokens are in $PWD/secrets. For Docker, run in $PWD: docker compose up -d"
