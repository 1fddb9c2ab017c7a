import { useEffect, useRef } from "preact/hooks";
import logo from "../logo.svg";
import { Notice } from "../parts/notices.js";

export function SignIn({ wasRefused, onToken }: { wasRefused: boolean; onToken: (token: string) => void }) {
  const input = useRef<HTMLInputElement>(null);
  useEffect(() => input.current!.focus(), []);
  function submit(event: Event): void {
    event.preventDefault();
    onToken(input.current!.value.trim());
  }
  return (
    <main class="sign-in">
      <form class="card" onSubmit={submit}>
        <img src={logo} alt="" />
        <h1>Sign in to Freshet</h1>
        <p class="muted">
          This server needs a token. One with the read scope shows its data, and one with the write scope
          pushes events. It is kept until you close this tab.
        </p>
        {wasRefused && <Notice tone="bad" title="The server does not know that token" />}
        <label for="token">Token</label>
        <input id="token" ref={input} type="password" required pattern=" *[!-~]+ *" autocomplete="off" />
        <button class="primary">Sign in</button>
      </form>
    </main>
  );
}
