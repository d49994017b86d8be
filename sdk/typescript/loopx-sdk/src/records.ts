// What the host tells a pack. A newer host may add fields, statuses and states.

import type { File } from "./file.ts";

export type Autonomy = "suggest_only" | "advisory" | "delivery";
export type Operation = "poll" | "fetch" | "launch" | "stop" | "restart" | "sync" | "deliver";
export type Priority = "P0" | "P1" | "P2" | "P3" | "P4";
export type JobState = "queued" | "running" | "succeeded" | "failed" | "stopped" | "unknown";

export interface Goal {
  id: string;
  objective: string;
  /** In `detect`: the texts of recent todos. */
  todo_texts: string[];
  /** In `detect`: the handles that todos monitor. */
  handles: string[];
  /** In `detect`: artifact and evidence references on todos. */
  artifact_refs: string[];
}

/** What the registry allows this pack in this goal. */
export interface Contract {
  enabled: boolean;
  autonomy: Autonomy;
  allowed_actions: string[];
  capability_requirements: string[];
}

/** A unit of work that is assigned to the pack. */
export interface Todo {
  todo_id: string;
  text: string;
  status: "draft" | "open" | "deferred" | "monitoring" | "review" | "done" | "superseded";
  priority: Priority;
  created_at: string;
  /** The key under which the pack drafted it. */
  key?: string | null;
  /** The draft's input, or the strings of `todo add --input key=value`. */
  input?: Record<string, unknown>;
  note?: string | null;
  evidence?: string | null;
}

/** A question that the pack put to the owner. */
export interface Gate {
  gate_id: string;
  key: string;
  status: "open" | "approved" | "rejected";
  question: string;
  opened_at: string;
  todo_id?: string | null;
  grant?: Grant | null;
  /** Why its grant can no longer be used. */
  void?: string | null;
  decided_at?: string | null;
  note?: string | null;
}

/** The provider writes that an approved gate allows. */
export interface Grant {
  provider: string;
  operations: Operation[];
  target: string;
  uses: number;
  used: number;
  params?: Record<string, Bounds>;
  expires_at?: string | null;
  content?: { name: string; size: number; digest: string } | null;
}

/** The values that are allowed for one parameter. */
export interface Bounds {
  min?: number | null;
  max?: number | null;
  values?: unknown[];
}

/** A provider, without its addresses, commands and credentials. */
export interface Provider {
  name: string;
  kind: string;
  /** The parameters of each operation that it offers. */
  operations: Partial<Record<Operation, Record<string, Bounds & { type: string }>>>;
  targets: string[];
  artifacts: string[];
}

/** The host's record of one provider write. */
export interface Receipt {
  effect_ref: string;
  key: string;
  provider: string;
  operation: Operation;
  state: "pending" | "dispatching" | "done" | "failed" | "unknown" | "cancelled";
  target: string;
  gate_id: string;
  params?: Record<string, unknown>;
  todo_id?: string | null;
  content_digest?: string | null;
  job_id?: string | null;
  job_state?: JobState | null;
  job_cause?: string | null;
  external_id?: string | null;
  error?: string | null;
}

/** What a poll of a job found. */
export interface JobReport {
  state: JobState;
  /** Why it failed or cannot start, as one word, such as `out_of_memory`. */
  cause?: string | null;
  exit_code?: number | null;
  workspace_created: boolean;
  artifacts: string[];
}

/** What came of a provider call. */
export interface Observation {
  provider: string;
  operation: Operation;
  key: string;
  /** For a write. */
  receipt: Receipt | null;
  /** For a poll of a job. */
  job: JobReport | null;
  /** For a fetch, or a poll of a URL. */
  file: File | null;
  /** Why a read gave nothing. */
  error: string | null;
}
