#!/bin/sh
# Generates the API's modules, then compiles both programs into out/.
set -eu
cd "$(dirname "$0")"
npm ci --ignore-scripts --prefer-offline --no-audit --no-fund --loglevel=error
mkdir -p out/generated
protoc -I ../../../proto ../../../proto/taskloop/v1/*.proto \
  --plugin=node_modules/.bin/protoc-gen-ts_proto --ts_proto_out=out/generated \
  --ts_proto_opt=outputServices=grpc-js,env=node,esModuleInterop=true,outputJsonMethods=false
npx tsc
