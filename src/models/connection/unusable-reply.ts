import { TreadleError } from "../../core/errors.ts";
import type { ModelReply } from "../../core/model.ts";

/** A failure that came with a reply. The provider charges for that reply, so its tokens have to be counted. */
export class UnusableReply extends TreadleError {
  readonly reply: ModelReply;

  constructor({ code, message, detail }: TreadleError, reply: ModelReply) {
    super(code, message, { detail });
    this.reply = reply;
  }
}
