import { useEffect, useErrorBoundary, useRef, useState } from "preact/hooks";
import { type ApiError, token } from "./api.js";
import { formatClock, sentence } from "./format.js";
import logo from "./logo.svg";
import { RunningBackfill } from "./parts/backfill.js";
import { Empty, Notice } from "./parts/notices.js";
import { ThemeButton, useTheme } from "./parts/theme.js";
import { usePoll } from "./poll.js";
import { hrefOf, type Route, useRoute } from "./route.js";
import { loadServer, type Server, ServerContext } from "./server.js";
import { Entities } from "./views/entities.js";
import { Overview } from "./views/overview.js";
import { Pipeline } from "./views/pipeline.js";
import { SignIn } from "./views/sign-in.js";
import { TryIt } from "./views/try-it.js";

const VIEWS = [
  { id: "overview", title: "Overview", View: Overview, needsRead: true },
  { id: "pipeline", title: "Pipeline", View: Pipeline, needsRead: false },
  { id: "entities", title: "Entities", View: Entities, needsRead: true },
  { id: "try", title: "Try it", View: TryIt, needsRead: false },
];

function Page({ view, route, server }: { view: (typeof VIEWS)[number]; route: Route; server: Server }) {
  const [crash, recover] = useErrorBoundary() as [Error | undefined, () => void];
  useEffect(recover, [route, server.nodes]);
  if (crash !== undefined) return <Empty title="The console could not draw this page">{String(crash)}</Empty>;
  if (view.needsRead && !server.mayRead) {
    return (
      <Empty title="This token may not read">
        {view.title} needs a token with the read scope. With this one you can see the{" "}
        <a href={hrefOf("pipeline")}>pipeline</a> and <a href={hrefOf("try")}>push events</a>.
      </Empty>
    );
  }
  return <view.View route={route} />;
}

function Connection({ server, error }: { server?: Server; error?: ApiError }) {
  const [tone, text] =
    error?.code === "not_ready"
      ? ["warn", "Recovering"]
      : error !== undefined
        ? ["bad", "Disconnected"]
        : server === undefined
          ? ["", "Connecting"]
          : server.activity?.trouble
            ? ["warn", "Refusing"]
            : ["good", "Live"];
  return (
    <span class={`connection ${tone}`} role="status">
      {text}
    </span>
  );
}

function Outage({ server, error }: { server?: Server; error: ApiError }) {
  const isRecovering = error.code === "not_ready";
  const title = isRecovering ? "The server is recovering its data" : "Disconnected";
  const cause = isRecovering ? "" : sentence(error.message);
  if (server === undefined) return <Empty title={title}>{cause} The console opens as soon as it can.</Empty>;
  return (
    <Notice tone={isRecovering ? "warn" : "bad"} title={title}>
      {cause} This is how things stood at {formatClock(server.now)}. The console keeps trying.
    </Notice>
  );
}

export function App() {
  const route = useRoute();
  const theme = useTheme();
  const main = useRef<HTMLElement>(null);
  const [session, setSession] = useState({});
  const { data: server, error } = usePoll(loadServer, [session], { everyMs: 1000 });
  const view = VIEWS.find(({ id }) => id === route.view) ?? VIEWS[0];
  const shownView = useRef(view);
  const trouble = server?.activity?.trouble;
  useEffect(() => {
    document.title = `${view.title} · Freshet`;
    if (shownView.current === view) return;
    shownView.current = view;
    scrollTo(0, 0);
    // The link that led here may have gone with its view, and taken the focus along.
    if (document.activeElement === document.body) main.current?.focus({ preventScroll: true });
  }, [view]);

  function changeToken(value: string | undefined): void {
    if (value === undefined) token.clear();
    else token.set(value);
    setSession({});
  }

  if (error?.code === "unauthorized")
    return <SignIn wasRefused={token.get() !== null} onToken={changeToken} />;
  return (
    <>
      <header class="top">
        <button class="skip" onClick={() => main.current!.focus()}>
          Skip to content
        </button>
        <span class="brand">
          <img src={logo} alt="" />
          Freshet
        </span>
        <nav aria-label="Views">
          {VIEWS.map(({ id, title }) => (
            <a key={id} href={hrefOf(id)} aria-current={id === view.id ? "page" : undefined}>
              {title}
            </a>
          ))}
        </nav>
        <span class="tools">
          <Connection server={server} error={error} />
          <ThemeButton {...theme} />
          {server?.needsToken && <button onClick={() => changeToken(undefined)}>Sign out</button>}
        </span>
      </header>
      <main ref={main} tabIndex={-1}>
        {error && <Outage server={server} error={error} />}
        {trouble && !error && (
          <Notice tone="warn" title="Requests are being refused">
            {sentence(trouble.reason)} <code>{trouble.code}</code>
          </Notice>
        )}
        {server && (
          <ServerContext.Provider value={server}>
            <div class={error ? "page stale" : "page"}>
              {server.backfill && <RunningBackfill {...server.backfill} />}
              <Page view={view} route={route} server={server} />
            </div>
          </ServerContext.Provider>
        )}
      </main>
      <footer>
        Freshet {server?.version} · <a href="assets/licenses.txt">Licences</a>
      </footer>
    </>
  );
}
