/** Replaces the compiler's `dist/pipeline/zod.js` with a bundle. `src/pipeline/zod.ts` says why. */
import { defineConfig } from "vite";

export default defineConfig({
  logLevel: "warn",
  ssr: { noExternal: true },
  build: {
    ssr: "src/pipeline/zod.ts",
    outDir: "dist/pipeline",
    emptyOutDir: false,
    license: { fileName: "zod-license.txt" },
  },
});
