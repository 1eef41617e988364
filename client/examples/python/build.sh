#!/bin/sh
# Generates the API's modules, with their types, into out/.
set -eu
cd "$(dirname "$0")"
mkdir -p out
protoc -I ../../../proto ../../../proto/taskloop/v1/*.proto \
  --plugin=protoc-gen-grpc="$(command -v grpc_python_plugin)" \
  --python_out=out --grpc_out=out --mypy_out=quiet:out --mypy_grpc_out=quiet:out
