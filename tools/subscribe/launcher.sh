#!/bin/sh
# Runs the modules of gpugraph-subscribe. make fills in where they lie, relative to this file.
exec "${PYTHON:-python3}" -B "$(dirname "$(realpath "$0")")/@modules@" "$@"
