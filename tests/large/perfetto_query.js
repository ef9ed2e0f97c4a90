// Usage: node perfetto_query.js ENGINE-FOLDER TRACE SQL
//
// Loads a trace into the WebAssembly trace processor of Perfetto's UI, and prints the rows of a query that
// has one column of text. The engine expects to be a web worker, and speaks trace_processor.proto.

const fs = require("node:fs");
const path = require("node:path");
const vm = require("node:vm");

const [folder, trace, sql] = process.argv.slice(2);

function varint(number) {
  return number < 128 ? [number] : [(number % 128) + 128, ...varint(Math.floor(number / 128))];
}

function field(number, value) {
  if (typeof value === "number") return Buffer.from([...varint(number * 8), ...varint(value)]);
  return Buffer.concat([Buffer.from([...varint(number * 8 + 2), ...varint(value.length)]), value]);
}

// The values of the fields with that number. These messages have only varints and bytes.
function fields(message, wanted) {
  const values = [];
  let at = 0;
  const next = () => {
    const byte = message[at++];
    return byte < 128 ? byte : byte - 128 + 128 * next();
  };
  while (at < message.length) {
    const key = next();
    const number = next();
    const value = key % 8 === 2 ? message.subarray(at, at + number) : number;
    if (key % 8 === 2) at += number;
    if (key >> 3 === wanted) values.push(value);
  }
  return values;
}

function query(port) {
  let sequence = 0;
  const call = (method, argument = Buffer.alloc(0)) => {
    const replies = [];
    port.postMessage = (bytes) => replies.push(Buffer.from(bytes));
    port.onmessage({ data: field(1, Buffer.concat([field(1, sequence++), field(2, method), argument])) });
    return fields(Buffer.concat(replies), 1);
  };
  const refuse = (errors) => {
    if (errors.join("") !== "") throw new Error(errors.join(" "));
  };
  const [append, finalize, run] = [1, 2, 3];
  for (const reply of call(append, field(101, fs.readFileSync(trace))))
    refuse(fields(reply, 201).flatMap((result) => fields(result, 2)));
  call(finalize);
  for (const result of call(run, field(103, field(1, Buffer.from(sql)))).flatMap((reply) =>
    fields(reply, 203),
  )) {
    refuse(fields(result, 2));
    for (const cells of fields(result, 3).flatMap((batch) => fields(batch, 5)))
      process.stdout.write(cells.toString().replaceAll("\0", "\n"));
  }
}

globalThis.XMLHttpRequest = class {
  open() {}
  send() {
    this.response = fs.readFileSync(path.join(folder, "trace_processor.wasm"));
  }
};
Object.assign(globalThis, { self: globalThis, location: { href: "" }, importScripts() {} });
globalThis.crypto ??= require("node:crypto").webcrypto;
vm.runInThisContext(fs.readFileSync(path.join(folder, "engine_bundle.js"), "utf8"));
// The engine starts in a promise.
setImmediate(() => {
  const port = {};
  globalThis.onmessage({ data: port });
  query(port);
});
