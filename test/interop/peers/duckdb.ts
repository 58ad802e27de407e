// DuckDB, as .ci/peers/duckdb installs it.
import { createRequire } from 'node:module';
import { join } from 'node:path';

const require = createRequire(join(process.env.KEELSON_PEERS ?? '/var/tmp/keelson-peers', 'duckdb/'));

function library() {
  try {
    return require('@duckdb/node-api');
  } catch (cause) {
    throw new Error('DuckDB is missing; run .ci/peers/duckdb', { cause });
  }
}

/** The rows of a query, with 64-bit numbers as bigints and times as dates. */
export async function query(sql) {
  const { DuckDBInstance } = library();
  const offline = { autoinstall_known_extensions: 'false', threads: '1' };
  const instance = await DuckDBInstance.create(':memory:', offline);
  const connection = await instance.connect();
  try {
    return (await connection.runAndReadAll(sql)).getRowObjectsJS();
  } finally {
    connection.closeSync();
    instance.closeSync();
  }
}
