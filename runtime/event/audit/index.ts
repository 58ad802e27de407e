// The formats of the audit trail, which the bundle that signs and the verifier share.
export { contentHashes } from './canonical.js';
export {
  SignatureChecker,
  keyText,
  readMarker,
  shortKey,
  writeMarker,
  type MarkerStatement,
  type Signer,
} from './signatures.js';
export { countOf, extend, spell, united, type Range } from './ranges.js';
export { NO_ROOT, isGenuine, readSeal, sealedContent, writeEdits, writeSeals, type Seal } from './seal.js';
