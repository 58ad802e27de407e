import { createPrivateKey, createPublicKey, generateKeyPairSync, sign, type KeyObject } from 'node:crypto';
import { existsSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { Context } from 'keelson';
import { seals } from 'keelson/audit';
import { Checkpoint, writeAtomically } from 'keelson/files';
import { declareGuard } from './guard.js';
import { Sealer } from './sealer.js';
import type { AuditService } from './service.js';

export async function startAudit(ctx: Context): Promise<void> {
  const key = await ctx.keep('key', () => ContainerKey.open(ctx.dataFolder));
  const sealer = new Sealer(key);

  ctx.provide('audit', {
    keyFile: () => key.keyFile(),
    actAs: (agentId) => key.actAs(agentId),
    seal: (batch, agentId, head) => sealer.seal(batch, agentId, head),
    guard: (caller, id, options) => declareGuard(caller, sealer, id, options),
    markersFor: (events, reason, detail) => sealer.markersFor(events, reason, detail),
    headsOf: (events) => sealer.headsOf(events),
    separateMarkers(batch) {
      const markers = sealer.markersIn(batch);
      return {
        events: markers.size > 0 ? batch.filter((row) => !markers.has(row)) : batch,
        markers: [...markers.values()],
      };
    },
    separateSealed(batch, agentId) {
      if (!batch.column('signedLogMessage')) return { plain: batch, sealed: undefined };
      const [intact, markers] = [sealer.intactSeals(batch), sealer.markersIn(batch)];
      const isSealed = (row: number) => {
        const seal = intact[row];
        return seal ? seal.agentId !== agentId || seal.original.key === key.key : markers.has(row);
      };
      return { plain: batch.filter((row) => !isSealed(row)), sealed: batch.filter(isSealed) };
    },
  } satisfies AuditService);

  ctx.command({
    name: 'audit:key',
    description: "Prints this container's public key, for whoever verifies its audit events and markers.",
    run: () => key.keyFile(),
  });
}

/** The key that all of a container's seals and markers are signed with. It is made on the first start. */
class ContainerKey implements seals.Signer {
  readonly key: string;

  private constructor(
    private readonly privateKey: KeyObject,
    /** Every agentid that it has been used for. */
    private readonly agents: Checkpoint<string[]>,
  ) {
    this.key = seals.keyText(createPublicKey(privateKey));
  }

  static async open(folder: string): Promise<ContainerKey> {
    const path = join(folder, 'signing-key.pem');
    if (!existsSync(path)) {
      await writeAtomically(path, generateKeyPairSync('ed25519').privateKey.export({ type: 'pkcs8', format: 'pem' }));
    }
    const privateKey = readPrivateKey(path, await readFile(path));
    return new ContainerKey(privateKey, await Checkpoint.openOrDiscard(join(folder, 'agents.json'), 1));
  }

  sign(message: string): string {
    return sign(null, Buffer.from(message), this.privateKey).toString('base64url');
  }

  async actAs(agentId: string): Promise<void> {
    const known = this.agents.value ?? [];
    if (!known.includes(agentId)) await this.agents.save([...known, agentId]);
  }

  /** PEM, and after it the agents that the key speaks for. Other tools pass over those lines. */
  keyFile(): string {
    const pem = createPublicKey(this.privateKey).export({ type: 'spki', format: 'pem' }) as string;
    const agents = `agentid = ${(this.agents.value ?? []).join(', ')}`.trimEnd();
    return `${pem}${agents}\n# key ${seals.shortKey(this.key)}`;
  }
}

function readPrivateKey(path: string, pem: Buffer): KeyObject {
  try {
    const key = createPrivateKey(pem);
    if (key.asymmetricKeyType === 'ed25519') return key;
  } catch {
    // Reported below.
  }
  throw new Error(`${path} is not an Ed25519 private key. Restore it from a backup, or delete it to get a new key`);
}
