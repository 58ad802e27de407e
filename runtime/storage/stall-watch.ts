const STALL_MS = 1000;

/** Notices when work that waits has not moved for a second. It costs one timer a second, however busy. */
export class StallWatch {
  readonly #onStall: () => void;
  #movedAt = 0;
  #isWaiting = false;
  #isStalled = false;
  #timer: NodeJS.Timeout | undefined;

  constructor(onStall: () => void) {
    this.#onStall = onStall;
  }

  get isStalled(): boolean {
    return this.#isStalled;
  }

  noteProgress(): void {
    this.#movedAt = performance.now();
    this.#isStalled = false;
  }

  /** Call whenever it may have changed whether anything waits. */
  update(isWaiting: boolean): void {
    if (isWaiting !== this.#isWaiting) this.noteProgress();
    this.#isWaiting = isWaiting;
    if (isWaiting && !this.#isStalled) this.#timer ??= setTimeout(this.#check, STALL_MS);
  }

  stop(): void {
    clearTimeout(this.#timer);
  }

  readonly #check = () => {
    const leftMs = this.#movedAt + STALL_MS - performance.now();
    this.#timer = this.#isWaiting && leftMs > 0 ? setTimeout(this.#check, leftMs) : undefined;
    if (this.#timer || !this.#isWaiting) return;
    this.#isStalled = true;
    this.#onStall();
  };
}
