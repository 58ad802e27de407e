// `keelson/codec`: formats, charsets and patterns, for code that decodes or encodes bytes.
export { Charset, charsetSetting, spellOutStrayBytes, type Utf8Stream } from '../codec/charset.js';
export { columnDecoderOf, textsOf, useColumnDecoder, type RowScanner } from '../codec/column-decoder.js';
export { excerpt } from '../codec/excerpt.js';
export {
  withoutHeaderBytes,
  withHeaderBytes,
  decodeAll,
  useRecordEncoder,
  type Compression,
  type Finishing,
  type Framing,
  type RejectRow,
  type StreamPosition,
  type DecodeOptions,
  type DecodedBatch,
  type DecodedColumn,
  type ColumnDecoder,
  type RowFault,
  type ErrorPlace,
  type FormatHost,
} from '../codec/format.js';
export { decodeEach, decodeTogether, gatherSmall, joined, readJsonFile } from '../codec/gather.js';
export { PatternReader, tookTooLong, typedColumn, type PatternSettings } from '../codec/patterns/pattern-reader.js';
export { presetSetting, presetStart } from '../codec/patterns/presets.js';
export { SlowMatches } from '../codec/patterns/slow-matches.js';
export { Scan } from '../codec/scanner.js';
export { characterStart, type StreamSettings } from '../codec/stream-decoder.js';
export { ZstdError, zstdCompressor, zstdDecompressed } from '../codec/zstd.js';
export { captureNamed, capturesOf, type Capture } from '../config/patterns.js';
