version: v2
plugins:
  - local: node_modules/.bin/protoc-gen-ts_proto
    out: proto
    opt:
      - outputServices=grpc-js
      - esModuleInterop=true
      - importSuffix=.ts
      - enumsAsLiterals=true
      - oneof=unions-value
      - env=node
      - forceLong=bigint
      - outputJsonMethods=false
      - outputPartialMethods=false
      - useExactTypes=false
      - annotateFilesWithVersion=false
