#!/usr/bin/env bash
exec "$SCORIA_ZIG/zig" ar --format=darwin "$@"
