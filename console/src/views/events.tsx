/** The retained events behind an entity's features. */
import { useState } from "preact/hooks";
import { ask, type EventInfo, type Explanation, type KeyParts, type TableInfo } from "../api.js";
import { counted, formatCount, formatTime } from "../format.js";
import { Card, Grid, Select } from "../parts/layout.js";
import { Failure } from "../parts/notices.js";
import { Plain } from "../parts/text.js";
import { usePoll } from "../poll.js";
import { useNodes, useServer } from "../server.js";

const EVENTS_MAX = 100;
const ANY = "(any feature)";
const TITLE = "Events behind these values";

interface EventsProps {
  table: TableInfo;
  parts: KeyParts;
}

function countText({ events, event_count }: Explanation): string {
  const all = counted(event_count, "retained event");
  return events.length < event_count ? `The latest ${formatCount(events.length)} of ${all}` : all;
}

function Retained({ table, parts, event }: EventsProps & { event: EventInfo }) {
  const [feature, setFeature] = useState(ANY);
  // The server scans for the events, which can take long. So neither the wait nor the pause after it is limited.
  const load = (_: unknown, unwanted: AbortSignal) =>
    ask("explain", { table: table.name, key: parts, limit: EVENTS_MAX }, unwanted);
  const schedule = { everyMs: 2000, pacedBy: "explain", restMsMax: 2 ** 30 } as const;
  const { data, error, reload } = usePoll(load, [table], schedule);
  const names = table.features.map(({ name }) => name);
  const events = data?.events.filter(({ fed }) => feature === ANY || fed.includes(feature)) ?? [];
  const isIncomplete = data?.incomplete.some((name) => feature === ANY || name === feature);
  const aside = (
    <>
      <span class="muted grow">{data ? countText(data) : !error && "Searching…"}</span>
      <Select label="That fed" options={[ANY, ...names]} value={feature} onChange={setFeature} />
      <button onClick={reload}>Refresh</button>
    </>
  );
  return (
    <Card title={TITLE} aside={aside} class="events">
      <Failure title="The events could not be found" error={error} />
      {events.length > 0 && (
        <Grid label="Events">
          <thead>
            <tr>
              <th>Arrived</th>
              {event.fields.map(({ name }) => (
                <th key={name}>
                  <Plain value={name} />
                </th>
              ))}
              <th class="number">Fed</th>
            </tr>
          </thead>
          <tbody>
            {events.map(({ time, fields, fed }, index) => (
              <tr key={index}>
                <td class="muted">{formatTime(time)}</td>
                {event.fields.map(({ name }) => (
                  <td key={name}>
                    <Plain value={Object.hasOwn(fields, name) ? fields[name] : null} />
                  </td>
                ))}
                <td class="number muted" title={fed.join(", ")}>
                  {counted(fed.length, "feature")}
                </td>
              </tr>
            ))}
          </tbody>
        </Grid>
      )}
      {data && events.length === 0 && feature !== ANY && <p class="muted">None of these events fed it.</p>}
      {isIncomplete && (
        <p class="muted">
          Older events, which are not retained, may also count in {feature === ANY ? "some features" : "it"}.
        </p>
      )}
    </Card>
  );
}

export function Events(props: EventsProps) {
  const { isClusterNode } = useServer();
  const event = useNodes("event").find(({ name }) => name === props.table.event)!;
  if (isClusterNode) return null;
  if (event.isRetained) return <Retained {...props} event={event} />;
  return (
    <p class="muted">
      {event.name} events are not retained. Give the event <code>keepEventsFor</code> to see here the ones
      behind these values.
    </p>
  );
}
