import { xs, type Family } from "./history.js";

export const point: Family = {
  first: (h) => xs(h.values).at(0) ?? null,
  last: (h) => xs(h.values).at(-1) ?? null,
  first_n: (h) => xs(h.values).slice(0, h.params.n),
  last_n: (h) => xs(h.values.slice(-h.params.n!).filter(({ t }) => h.now - t < h.windowMs)),
  lag: (h) => xs(h.values).at(-1 - h.params.n!) ?? null,
};
