// Prints each module that is loaded to import the package and ping the server at the given URL.
import { register } from "node:module";

const hooks = `
  import { writeSync } from "node:fs";
  export function load(url, context, next) {
    writeSync(1, url + "\\n");
    return next(url, context);
  }`;
register(`data:text/javascript,${encodeURIComponent(hooks)}`);

const { connect } = await import("freshet");
await connect(process.argv[2]).ping();
