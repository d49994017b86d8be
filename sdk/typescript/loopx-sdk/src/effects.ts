// The bodies of proposals. Their fields have the names of the pack reference.

import type { File } from "./file.ts";
import type { Bounds, Operation, Priority } from "./records.ts";

/** What came of a piece of work. */
export interface ResultReport {
  terminal_state: "done" | "in_progress" | "blocked" | "failed";
  outcome_classification: "outcome_progress" | "outcome_no_progress" | "outcome_inconclusive";
  summary: string;
  evidence_pointer?: string;
  next_action?: string;
  /** The pack's own fields, whose schema `kind` names. */
  domain_extension?: { kind: string } & Record<string, unknown>;
}

/** A question for the owner. */
export interface GateRequest {
  /** While a gate with this key is open, asking again opens no other. */
  key: string;
  question: string;
  /** One of the pack's todos, to block until the owner decides. */
  todo_id?: string;
  grant?: GrantRequest;
}

/** The provider writes that approving a gate would allow. */
export interface GrantRequest {
  provider: string;
  operations: Operation[];
  target: string;
  uses: number;
  /** How long it holds after the approval. */
  valid_seconds: number;
  /** Narrower bounds than the provider's own. */
  params?: Record<string, Bounds>;
  /** Binds it to the bytes that this file has now. */
  content?: File;
}

/** A todo for the owner to accept. It is assigned to the pack. */
export interface TodoDraft {
  /** Each key is drafted once. */
  key: string;
  text: string;
  priority?: Priority;
  validation?:
    "code_tests" | "document_scan" | "external_evidence" | "review_packet" | "blocker_writeback";
  input?: Record<string, unknown>;
}

/** When a waiting todo can run again. */
export type Resume =
  | { at: string }
  | { after_seconds: number }
  | { todo: string }
  | { gate: string }
  | { jobs: string[] };

/** A change to one of the pack's todos. */
export type TodoMove = { todo_id: string } & (
  | { move: "claim" }
  | { move: "defer"; until: Resume }
  | { move: "monitor"; jobs: string[] }
  | { move: "complete"; evidence: string }
  | { move: "supersede"; reason: string }
);

/** A request to a provider. The host makes it, and calls the pack again with an observation. */
export interface ProviderCall {
  provider: string;
  operation: Operation;
  /** Names the call in observations. A write happens once for each key. */
  key: string;
  params?: Record<string, unknown>;
  /** A write's target, as in its grant. */
  target?: string;
  job_id?: string;
  /** What to fetch. */
  artifact?: string;
  /** The file to send. */
  content?: File;
}
