/** The bundler makes this module, in hack/build/protos.ts. */
declare module "towline:descriptors" {
  /** A FileDescriptorProto in base64 for each of our .proto files, their imports, and the health service. */
  const files: readonly string[];
  export default files;
}
