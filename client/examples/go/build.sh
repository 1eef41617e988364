#!/bin/sh
# Generates the API's package, then vets both programs and compiles them into out/.
# It takes gRPC from Debian's packages, so it uses no Go modules.
set -eu
cd "$(dirname "$0")"
mkdir -p out/src
protoc -I ../../../proto ../../../proto/taskloop/v1/*.proto --go_out=out/src --go-grpc_out=out/src
export GO111MODULE=off GOPATH="$PWD/out:/usr/share/gocode" CGO_ENABLED=0
go vet ./client ./worker
go build -o out/ ./client ./worker
