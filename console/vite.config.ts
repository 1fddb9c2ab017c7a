import { defineConfig } from "vite";

export default defineConfig({
  // Relative addresses let a proxy serve the console under any path.
  base: "./",
  logLevel: "warn",
  build: {
    outDir: "../dist/console",
    emptyOutDir: true,
    license: { fileName: "assets/licenses.txt" },
    // The content security policy allows no data: address.
    assetsInlineLimit: 0,
    modulePreload: false,
    reportCompressedSize: false,
  },
});
