// `keelson/audit`: sealing and verifying the audit trail.
export * as seals from '../event/audit/index.js';
export type { AuditHead } from '../event/audit/trail.js';
export {
  VERIFY_OPTIONS,
  verifyAudit,
  type AuditTrail,
  type VerifyCall,
  type HeadKeeper,
  type VerifyingContainer,
} from '../event/audit/trail.js';
