/**
 * A habit of writing that holds for a whole file, such as day before month. "01/02/2024" does not
 * show it and "31/01/2024" does, so an ambiguous cell borrows the evidence of the cells read with it.
 * Once settled it never changes: a later cell that contradicts it is an error, not a second guess.
 */
export class Convention<T> {
  /** The current batch's columns that follow this convention. */
  neighbours: ArrayLike<unknown>[] = [];

  constructor(
    private settled: T | undefined,
    private readonly evidenceIn: (text: string) => T | undefined,
  ) {}

  /** The convention that `text` follows: undefined if nothing shows it and there is no `usual` one. */
  of(text: string, usual?: T): T | undefined {
    return (this.settled ??= this.evidenceIn(text) ?? this.askNeighbours() ?? usual);
  }

  private askNeighbours(): T | undefined {
    for (const cells of this.neighbours) {
      for (let index = 0; index < cells.length; index++) {
        const cell = cells[index];
        const evidence = typeof cell === "string" ? this.evidenceIn(cell.trim()) : undefined;
        if (evidence !== undefined) return evidence;
      }
    }
    return undefined;
  }
}
