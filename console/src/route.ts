/** Where the user is, kept in the address's fragment: `#/entities/User?key=u1`. It never reaches a server's log. */
import { useEffect, useState } from "preact/hooks";
import type { KeyParts } from "./api.js";

export interface Route {
  view: string;
  /** A node of the pipeline. Such names need no escaping. */
  name: string | undefined;
  key: KeyParts;
}

export function hrefOf(view: string, name?: string, key: KeyParts = []): string {
  const query = new URLSearchParams(key.map((part) => ["key", part])).toString();
  return `#/${view}${name === undefined ? "" : `/${name}`}${query && `?${query}`}`;
}

function currentRoute(): Route {
  const [path, query] = location.hash.split("?");
  const [, view, name] = path.split("/");
  return { view, name: name || undefined, key: new URLSearchParams(query).getAll("key") };
}

export function useRoute(): Route {
  const [route, setRoute] = useState(currentRoute);
  useEffect(() => {
    const follow = () => setRoute(currentRoute());
    addEventListener("hashchange", follow);
    follow();
    return () => removeEventListener("hashchange", follow);
  }, []);
  return route;
}
