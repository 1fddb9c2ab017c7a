/** Lets callers wait for a condition on something that moves forward. Deadlines are in `performance.now()` time. */
export class Progress {
  private readonly waiters = new Set<{ isMet: () => boolean; settle: (isMet: boolean) => void }>();
  private isOver = false;

  /** Resolves to whether the condition was met in time. */
  until(isMet: () => boolean, deadline = Infinity): Promise<boolean> {
    if (this.isOver || isMet()) return Promise.resolve(!this.isOver);
    return new Promise((resolve) => {
      const settle = (result: boolean) => {
        clearTimeout(timer);
        this.waiters.delete(waiter);
        resolve(result);
      };
      const timer =
        deadline === Infinity
          ? undefined
          : setTimeout(settle, Math.max(1, deadline - performance.now()), false);
      const waiter = { isMet, settle };
      this.waiters.add(waiter);
    });
  }

  notify(): void {
    for (const { isMet, settle } of this.waiters) if (isMet()) settle(true);
  }

  /** No condition is met from now on. */
  end(): void {
    this.isOver = true;
    for (const { settle } of this.waiters) settle(false);
  }
}
