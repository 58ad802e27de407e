/** Entries in the journal's export format. Each is a list of [name, value], or an object. */
export function exported(entries) {
  const field = ([name, value]) => {
    if (typeof value !== 'object') return [Buffer.from(`${name}=${value}\n`)];
    const length = Buffer.alloc(8);
    length.writeUInt32LE(value.length);
    return [Buffer.from(`${name}\n`), length, value, Buffer.of(10)];
  };
  const entry = (fields) => [
    ...(Array.isArray(fields) ? fields : Object.entries(fields)).flatMap(field),
    Buffer.of(10),
  ];
  return Buffer.concat(entries.flatMap(entry));
}
