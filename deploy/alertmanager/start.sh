#!/bin/sh
# Usage: start.sh PROGRAM [FLAG...]
# Runs Alertmanager with the route beside this file, and sends its pages to $PAGER_WEBHOOK_URL.
# Alertmanager reads no variables itself.
set -eu

config=$(mktemp)
cat "$(dirname "$0")/alertmanager.yml" >"$config"
if [ -n "${PAGER_WEBHOOK_URL:-}" ]; then
    quoted=$(printf %s "$PAGER_WEBHOOK_URL" | sed "s/'/''/g")
    printf "    webhook_configs:\n      - url: '%s'\n" "$quoted" >>"$config"
else
    echo "warning: PAGER_WEBHOOK_URL is not set, so pages reach nobody" >&2
fi
exec "$@" --config.file="$config"
