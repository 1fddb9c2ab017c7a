import type { Plan } from "../pipeline/plan.js";
import { replayPlan, unfilledTables } from "../pipeline/subplan.js";
import { Feeds } from "./feeds.js";
import type { Registry } from "./registry.js";

/**
 * The features that a backfill computes, in tables of their own that no read can see. They are fed from
 * retained events until they reach the present, and then follow the live events until the switch.
 */
export class Staging {
  /** The plan that the switch installs. */
  readonly next: Plan;
  /** It shares the live heap, so that the switch moves rows and not what they point to. Its clock is its own. */
  readonly registry: Registry;
  isFollowing = false;
  private readonly live: Registry;

  constructor(live: Registry, next: Plan) {
    this.live = live;
    this.next = next;
    this.registry = live.sibling();
    this.registry.install(replayPlan(next, unfilledTables(live.plan, next)));
    for (const [name, source] of this.registry.sources)
      source.setColdAfter(live.plan.events.get(name)!.coldAfterMs);
  }

  /** From now on, each event that the live tables get also reaches these. */
  follow(): void {
    const { live, registry } = this;
    const feeds = new Feeds(registry);
    for (const event of registry.sources.keys()) {
      const source = live.sources.get(event)!;
      const row = source.row();
      source.setFollower(() => {
        registry.runtime.clock.moveTo(live.runtime.clock.now);
        const glue = feeds.load(row)?.glue;
        glue?.evaluate();
        glue?.apply();
      });
    }
    this.isFollowing = true;
  }

  stop(): void {
    for (const event of this.registry.sources.keys()) this.live.sources.get(event)!.setFollower(undefined);
  }
}
