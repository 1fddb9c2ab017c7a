import { defineConfig } from "vitest/config";

const suite = (name: string, include: string[], exclude: string[] = []) => ({
  test: { name, include, exclude, testTimeout: 60_000, hookTimeout: 120_000 },
});

export default defineConfig({
  test: {
    // The default leaves a core idle, which is half of a small machine.
    maxWorkers: "100%",
    projects: [
      suite(
        "unit",
        ["{src,test,examples}/**/*.test.ts"],
        ["test/{compat,package,datasets,console,cluster}/**"],
      ),
      suite("compat", ["test/compat/**/*.test.ts"]),
      suite("package", ["test/package/**/*.test.ts"]),
      suite("datasets", ["test/datasets/**/*.test.ts"]),
      suite("console", ["test/console/**/*.test.ts"]),
      suite("cluster", ["test/cluster/**/*.test.ts"]),
    ],
  },
});
