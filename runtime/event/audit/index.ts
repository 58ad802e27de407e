// The formats of the audit trail, which the bundle that signs and the verifier share.
export { contentHashes } from './canonical.js';
export { readMarker, writeMarker, type MarkerStatement } from './marker.js';
export { countOf, extend, spell, united, type Range } from './ranges.js';
export { NO_ROOT, isGenuine, readSeal, sealedContent, writeEdits, writeSeals, type Seal } from './seal.js';
export { SignatureChecker, keyText, shortKey, type Signer } from './signatures.js';
