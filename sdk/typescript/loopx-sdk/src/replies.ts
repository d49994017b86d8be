// What a pack's functions return. The fields have the names of the pack reference.

import type { Proposal } from "./action.ts";
import type { Resume } from "./effects.ts";

/** A command's answer. */
export interface Reply {
  /** The fields of the JSON reply. */
  output?: object;
  /** Drawn for people in place of `output`. */
  card?: Card;
  /** Admitted together or not at all. */
  proposals?: Proposal[];
}

/** The answer of `step` or `validate`. */
export interface TurnReply {
  /** The turn's result. Without one, the executor works, or its own result stands. */
  candidate?: Candidate;
  proposals?: Proposal[];
}

/** How a turn's work ended. */
export interface Candidate {
  result_kind:
    | "validated_progress"
    | "validated_completion"
    | "wait"
    | "user_action_required"
    | "repair_required"
    | "replan_required"
    | "validation_failed"
    | "host_failure";
  summary?: string;
  evidence?: string | null;
  next_action?: string | null;
  /** For `wait`. */
  resume?: Resume | null;
  /** For a completion: a todo to follow it, which starts as a draft. */
  successor_text?: string | null;
  /** The executor's fields for the pack that validates the work. */
  data?: Record<string, unknown>;
}

/** What an executor says of its work, and the host's record of its run. */
export interface Submission {
  candidate: Candidate;
  receipt: {
    turn_id: string;
    executor: Partial<Record<"named" | "command" | "pack" | "agent", string>>;
    exit_code?: number | null;
    finished_at: string;
  };
}

/** Why a goal looks like the pack's domain. */
export interface Signals {
  confidence: "low" | "medium" | "high";
  /** In snake case. */
  reason_codes: string[];
}

/** What `status`, `handoff` and the dashboard show of a goal. */
export interface View {
  lanes?: Lane[];
  card?: Card;
  /** Fields for the handoff packet. */
  handoff?: Record<string, unknown>;
}

/** One stage of the pack's work. */
export interface Lane {
  name: string;
  count: number;
  /** The first few things in it. */
  items?: string[];
}

/** A title and blocks. The host draws it, and its text is never markup. */
export interface Card {
  title: string;
  blocks: Block[];
}

export type Block =
  | { type: "text"; text: string }
  | { type: "facts"; facts: { label: string; value: string }[] }
  | { type: "table"; title: string; columns: string[]; rows: string[][] }
  | {
      type: "intervals";
      title: string;
      intervals: { label: string; estimate: number; low: number; high: number; note?: string }[];
      marks: { label: string; value: number }[];
    }
  | {
      type: "lines";
      title: string;
      x_label: string;
      y_label: string;
      series: { label: string; points: [x: number, y: number][] }[];
    };
