import { countRows, getRow, listRows } from "loopx:pack/host@1.1.0";
import * as z from "zod";

import { describeIssues, jsonSchema, pages, read, stringify } from "./wire.ts";

/** Every collection has this index: one kind's rows, in the order of their first write. */
const BY_AGE = "by_schema";

/** One kind of row. */
export interface RowsOptions<Row, Key, Index extends string> {
  /** In snake case. Several kinds of row may share a collection. */
  collection: string;
  /** The row's `schema_version`, which the SDK adds and removes. A new shape needs a new one. */
  schema: string;
  /** A `z.object`. */
  shape: z.ZodObject & z.ZodType<Row>;
  /** The fields that identify a row. Writing a key again replaces the row. */
  key: readonly Key[];
  /** The orders in which rows can be counted and read: each a name and its fields. */
  indexes?: Record<Index, readonly (keyof NoInfer<Row> & string)[]>;
}

/** Which rows to read. */
export interface RowQuery<Index> {
  /** Without an index, rows come in the order of their first write. */
  by?: Index;
  /** Values that the index's first fields must equal. */
  equal?: readonly (string | number | boolean | null)[];
  descending?: boolean;
  /** The most rows to read; all unless given. */
  limit?: number;
}

/**
 * The rows of one kind, from `pack.rows`. Write them with an action's `put`. A call reads one
 * snapshot, so it does not see the rows that it proposes.
 */
export class Rows<Row, Key extends keyof Row & string, Index extends string> {
  readonly #options: RowsOptions<Row, Key, Index>;

  constructor(options: RowsOptions<Row, Key, Index>) {
    this.#options = options;
  }

  get collection(): string {
    return this.#options.collection;
  }

  /** The row with this key. A row of another kind under the key reads as `undefined`. */
  get(key: Pick<Row, Key>): Row | undefined {
    const json = read(() => getRow(this.collection, stringify(this.keyOf(key))));
    const row = JSON.parse(json ?? "{}") as StoredRow;
    return row.schema_version === this.#options.schema ? this.decode(row) : undefined;
  }

  /** How many rows match, whatever the limit. It reads no rows. */
  count(query: RowQuery<Index> = {}): number {
    return Number(read(() => countRows(this.collection, stringify(this.#query(query)))));
  }

  /** The matching rows, fetched a page at a time. */
  *iterate(query: RowQuery<Index> = {}): Generator<Row, void> {
    const list = (page: string) => listRows(this.collection, page);
    for (const row of pages(list, this.#query(query), query.limit)) {
      yield this.decode(row as StoredRow);
    }
  }

  /** All the matching rows. */
  list(query: RowQuery<Index> = {}): Row[] {
    return [...this.iterate(query)];
  }

  /** @internal Only the key's fields. */
  keyOf(key: Pick<Row, Key>): object {
    return Object.fromEntries(this.#options.key.map((name) => [name, key[name] ?? null]));
  }

  /** @internal The row as it is stored. */
  encode(row: Row): string {
    const { shape, schema } = this.#options;
    const encoded = z.safeEncode<z.ZodType<Row>>(shape, row);
    if (!encoded.success) {
      throw new TypeError(`a row does not fit \`${schema}\`: ${describeIssues(encoded.error)}`);
    }
    const fields = encoded.data as object;
    const unknown = Object.entries(row as object).find(
      ([name, value]) => value !== undefined && !Object.hasOwn(fields, name),
    );
    if (unknown) throw new TypeError(`\`${schema}\` has no field \`${unknown[0]}\``);
    return stringify({ schema_version: schema, ...fields });
  }

  /** @internal Its part of the manifest. */
  declare(): Declaration {
    const { collection, schema: id, shape, key, indexes = {} } = this.#options;
    const schema = jsonSchema(shape);
    schema.properties = { ...schema.properties, schema_version: { const: id } };
    // Each index starts with the row's kind, so that one kind is paged without reading the others.
    const fields = Object.entries<readonly string[]>({ [BY_AGE]: [], ...indexes });
    return {
      collection,
      schema: { id, schema, key: key.map((name) => ({ name, pointer: `/${name}` })) },
      indexes: fields.map(([name, own]) => ({
        name,
        fields: ["schema_version", ...own].map((field) => `/${field}`),
      })),
    };
  }

  #query({ by, equal = [], descending = false }: RowQuery<Index>): object {
    return { index: by ?? BY_AGE, prefix: [this.#options.schema, ...equal], descending };
  }

  /** @internal */
  decode(row: StoredRow): Row {
    const { shape, schema } = this.#options;
    delete row.schema_version;
    const decoded = z.safeParse<z.ZodType<Row>>(shape, row);
    if (decoded.success) return decoded.data;
    const issues = describeIssues(decoded.error);
    throw new TypeError(`a stored \`${schema}\` row does not read: ${issues}`);
  }
}

export interface StoredRow {
  schema_version?: string;
}

/** One kind of row, as the manifest has it. */
export interface Declaration {
  collection: string;
  schema: object;
  indexes: { name: string; fields: string[] }[];
}

/** How the stored rows of an older schema become those of a newer one. */
export interface Migration {
  collection: string;
  schema: string;
  run: (row: StoredRow) => string;
}

/** The manifest's collections. The host refuses two different indexes of one name. */
export function declareCollections(kinds: Declaration[], migrations: Migration[]): object[] {
  return [...Map.groupBy(kinds, (kind) => kind.collection)].map(([name, own]) => {
    const indexes = own.flatMap((kind) => kind.indexes);
    const distinct = new Map(indexes.map((index) => [stringify(index), index]));
    const migrates = migrations.filter((it) => it.collection === name).map((it) => it.schema);
    const schemas = own.map((kind) => kind.schema);
    return { name, schemas, migrates, indexes: [...distinct.values()] };
  });
}
