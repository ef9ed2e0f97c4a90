// All current browsers have it, and the types of TypeScript 4.8 do not.
interface Window {
  DecompressionStream: new (format: "deflate") => TransformStream<Uint8Array, Uint8Array>;
}
