/** Headless Chromium, for the console's tests, its benchmark and its screenshot. */
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { type Browser, chromium } from "playwright-core";

const NAMES = ["chromium", "chromium-browser", "google-chrome"];

function findChromium(): string {
  const { FRESHET_TEST_CHROMIUM, PATH = "" } = process.env;
  const places = PATH.split(delimiter).flatMap((directory) => NAMES.map((name) => join(directory, name)));
  const path = FRESHET_TEST_CHROMIUM ?? places.find((place) => existsSync(place));
  if (path === undefined)
    throw new Error("this needs Chromium: put it on PATH, or set FRESHET_TEST_CHROMIUM to its path");
  return path;
}

export const launchBrowser = (): Promise<Browser> =>
  chromium.launch({
    executablePath: findChromium(),
    // Chromium is to talk to nothing but the pages that it is given.
    args: [
      "--disable-gpu",
      "--disable-quic",
      "--no-first-run",
      "--disable-background-networking",
      "--disable-component-update",
      "--disable-sync",
    ],
  });
