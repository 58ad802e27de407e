/** A pause that can be cut short. A ring while nobody waits ends the next pause. */
export class Alarm {
  private hasRung = false;
  private wake: (() => void) | undefined;

  ring(): void {
    this.hasRung = true;
    this.wake?.();
  }

  async wait(milliseconds: number, signal: AbortSignal): Promise<void> {
    if (!this.hasRung && !signal.aborted) {
      await new Promise<void>((resolve) => {
        const wake = (this.wake = () => {
          clearTimeout(timer);
          signal.removeEventListener('abort', wake);
          resolve();
        });
        const timer = Number.isFinite(milliseconds) ? setTimeout(wake, milliseconds) : undefined;
        signal.addEventListener('abort', wake);
      });
    }
    this.hasRung = false;
  }
}
