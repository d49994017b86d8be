import { findFiles, listRecords, openFile } from "loopx:pack/host@1.1.0";
import type * as z from "zod";

import type { Action } from "./action.ts";
import { Failure } from "./failure.ts";
import { File, type FileFacts } from "./file.ts";
import type { Contract, Gate, Goal, Observation, Provider, Receipt, Todo } from "./records.ts";
import { describeIssues, pages, read } from "./wire.ts";

const AUTONOMY_LEVELS = ["suggest_only", "advisory", "delivery"];

/** A `pack_context_v0`. */
export interface ContextJson {
  now: string;
  seed: number;
  goal: Goal | null;
  contract: Contract;
  settings: unknown;
  writes: boolean;
  remaining_slots: number | null;
  providers: Provider[];
  todo: Todo | null;
  observations: (Omit<Observation, "file"> & { file: FileFacts | null })[];
  detailed: boolean;
}

/** Which of the pack's todos, gates or receipts to read. */
export interface RecordQuery {
  key_prefix?: string;
  todo_id?: string;
}

/** What the host tells one call. Its methods read one snapshot of the pack's state in the goal. */
export class Context<Settings> {
  /** The time of the call, in RFC 3339 and UTC. */
  readonly now: string;
  /** The only source of chance. It also seeds `Math.random`. */
  readonly seed: number;
  readonly goal: Goal | null;
  readonly contract: Contract;
  /** The pack's own keys in its registry entry, with their defaults. */
  readonly settings: Settings;
  /** False when the call only renders, and its proposals are dropped. */
  readonly writes: boolean;
  /** Free quota slots, not counting this turn's. Null without a quota. */
  readonly remainingSlots: number | null;
  readonly providers: Provider[];
  /** What came of the provider calls of earlier rounds, oldest first. */
  readonly observations: Observation[];
  /** In `view`: true when there is room for plots and tables. */
  readonly detailed: boolean;

  constructor(json: ContextJson, pack: string, settings: z.ZodType<Settings>) {
    const parsed = settings.safeParse(json.settings);
    if (!parsed.success) {
      const message = `the pack's settings do not fit: ${describeIssues(parsed.error)}`;
      const hint = `Correct \`domain_packs.${pack}\` in the registry.`;
      throw new Failure("invalid_settings", message, hint);
    }
    this.now = json.now;
    this.seed = json.seed;
    this.goal = json.goal;
    this.contract = json.contract;
    this.settings = parsed.data;
    this.writes = json.writes;
    this.remainingSlots = json.remaining_slots;
    this.providers = json.providers;
    this.observations = json.observations.map((observation) => ({
      ...observation,
      file: observation.file && new File(observation.file),
    }));
    this.detailed = json.detailed;
  }

  /** The todos that are assigned to the pack, its drafts included, oldest first. */
  todos(query: RecordQuery = {}): Todo[] {
    return records("todos", query) as Todo[];
  }

  /** The gates that the pack opened, oldest first. */
  gates(query: RecordQuery = {}): Gate[] {
    return records("gates", query) as Gate[];
  }

  /** The receipts of the pack's provider writes, oldest first. */
  receipts(query: RecordQuery = {}): Receipt[] {
    return records("receipts", query) as Receipt[];
  }

  /** The paths inside `read_scope` that match a glob, sorted. */
  findFiles(pattern: string): string[] {
    return read(() => findFiles(pattern));
  }

  /** Opens a file inside `read_scope`, by its path from the project's root. */
  openFile(path: string): File {
    const facts = read(() => openFile(path));
    return new File({ ...facts, size: Number(facts.size) });
  }

  /** The latest observation of the provider call with this key. */
  observation(key: string): Observation | undefined {
    return this.observations.findLast((observation) => observation.key === key);
  }

  /**
   * Whether the registry allows all that `action` declares. One denied proposal denies the whole
   * reply, so ask before adding an optional one. Grants and quota are not looked at.
   */
  allows({ name, autonomy: needed }: Action): boolean {
    const { enabled, allowed_actions, autonomy } = this.contract;
    const isEnough = AUTONOMY_LEVELS.indexOf(autonomy) >= AUTONOMY_LEVELS.indexOf(needed);
    return needed === "suggest_only" || (enabled && allowed_actions.includes(name) && isEnough);
  }
}

function records(kind: string, query: RecordQuery): unknown[] {
  return [...pages((page) => listRecords(kind, page), query)];
}
