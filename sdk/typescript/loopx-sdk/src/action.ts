import type { GateRequest, ProviderCall, ResultReport, TodoDraft, TodoMove } from "./effects.ts";
import type { Autonomy, Operation } from "./records.ts";
import { stringify } from "./wire.ts";

/** An action's name and one effect. It does nothing until a reply carries it. */
export interface Proposal {
  readonly action: string;
  /** @internal The WIT's `effect`. */
  readonly effect: { tag: string; val: unknown };
}

/** What an action may do. The host denies any other effect. */
export interface ActionOptions {
  /** The owner reads it before allowing the action. */
  description: string;
  /** The rows that `put` may write. */
  writes?: readonly { collection: string }[];
  /** The rows that `delete` may remove. An action that also writes can do both to all its rows. */
  deletes?: readonly { collection: string }[];
  /** The operations that `call` may ask for. */
  calls?: readonly Operation[];
  /** Its other effects. */
  effects?: readonly ("suggest" | "record_result" | "open_gate" | "draft_todo" | "move_todo")[];
}

/** A named set of effects, from `pack.action`. The owner lists it under `allowed_actions`. */
export class Action {
  readonly name: string;
  readonly #options: Required<ActionOptions>;

  constructor(name: string, options: ActionOptions) {
    const { description, writes = [], deletes = [], calls = [], effects = [] } = options;
    this.name = name;
    this.#options = { description, writes, deletes, calls, effects };
  }

  /** The autonomy at which all that it declares is possible. */
  get autonomy(): Autonomy {
    const isWrite = (operation: Operation) => operation !== "poll" && operation !== "fetch";
    if (this.#options.calls.some(isWrite)) return "delivery";
    return this.#effects().every((effect) => effect === "suggest") ? "suggest_only" : "advisory";
  }

  /** Proposes words for the caller. That needs no permission, and is never stored as a result. */
  suggest(suggestion: string): Proposal {
    return this.#propose("suggest", suggestion);
  }

  /** Proposes to write a row, in place of any with its key. */
  put<Row>(rows: { collection: string; encode(row: Row): string }, row: NoInfer<Row>): Proposal {
    return this.#propose("put-row", { collection: rows.collection, value: rows.encode(row) });
  }

  /** Proposes to delete the row with this key, if there is one. */
  delete<Key>(rows: { collection: string; keyOf(key: Key): object }, key: NoInfer<Key>): Proposal {
    const body = stringify({ collection: rows.collection, key: rows.keyOf(key) });
    return this.#propose("other", { kind: "delete_row", body });
  }

  /** Proposes a result event. */
  recordResult(report: ResultReport): Proposal {
    return this.#propose("record-result", stringify(report));
  }

  /** Proposes a question for the owner. */
  openGate(request: GateRequest): Proposal {
    const grant = request.grant && { ...request.grant, content: request.grant.content?.handle };
    return this.#propose("open-gate", stringify({ ...request, grant }));
  }

  /** Proposes a todo, which does not run until the owner accepts it. */
  draftTodo(draft: TodoDraft): Proposal {
    return this.#propose("draft-todo", stringify(draft));
  }

  /** Proposes to move one of the pack's todos. A turn's own todo moves by its candidate. */
  moveTodo(move: TodoMove): Proposal {
    return this.#propose("move-todo", stringify(move));
  }

  /** Proposes a provider call. Look for its observation first: only the last reply counts. */
  call(call: ProviderCall): Proposal {
    return this.#propose("call-provider", stringify({ ...call, content: call.content?.handle }));
  }

  /** @internal Its part of the manifest. */
  declare(): object {
    const { description, writes, deletes, calls } = this.#options;
    const collections = [...new Set([...writes, ...deletes].map((rows) => rows.collection))];
    const effects = this.#effects();
    return { name: this.name, description, effects, collections, operations: calls };
  }

  #effects(): string[] {
    const { writes, deletes, calls, effects } = this.#options;
    return [
      ...(writes.length > 0 ? ["put_row"] : []),
      ...(deletes.length > 0 ? ["delete_row"] : []),
      ...effects,
      ...(calls.length > 0 ? ["call_provider"] : []),
    ];
  }

  #propose(tag: string, val: unknown): Proposal {
    return { action: this.name, effect: { tag, val } };
  }
}
