// `keelson/audit`: sealing and verifying the audit trail.
/** Making and reading seals, markers and key files. `runtime/event/audit/seal.ts` describes their formats. */
export * as seals from '../event/audit/index.js';
export type { Head as AuditHead } from '../event/audit/chain.js';
export {
  VERIFY_OPTIONS,
  verifyAudit,
  type AuditTrail,
  type VerifyCall,
  type HeadKeeper,
  type VerifyingContainer,
} from '../event/audit/trail.js';
