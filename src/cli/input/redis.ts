import type { Definition } from "../../agents/definition.ts";
import { jsonOf } from "../../core/schema.ts";
import { addressOf } from "../../jobs/redis/address.ts";
import { contentOf } from "../../jobs/redis/entry.ts";
import { Group } from "../../jobs/redis/group.ts";

/** The stream's readable records from its start, with no group made or moved. */
export async function* peekAt(url: string, definition: Definition): AsyncGenerator<unknown> {
  const group = new Group(addressOf(url), "", {});
  try {
    for (let entry = await group.peek("0-0"); entry; entry = await group.peek(entry.id)) {
      const content = contentOf(entry, jsonOf(definition.input));
      if ("value" in content) yield content.value;
    }
  } finally {
    await group.close();
  }
}
