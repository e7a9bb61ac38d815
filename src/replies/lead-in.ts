/** What the prose before a call says about it. The cues are English, with a few in Chinese. */
interface LeadIn {
  empty: boolean;
  /** Its last sentence runs on into the call. */
  open: boolean;
  colon: boolean;
  comma: boolean;
  /** It presents what follows as an example, a quotation or something not to be done. */
  shows: boolean;
  /** It says that the model is about to act. */
  intends: boolean;
}

const anyOf = (...patterns: string[]): RegExp => new RegExp(patterns.join("|"), "i");

const SHOWS_EXAMPLE = anyOf(
  String.raw`\b(?:for example|for instance|looks? like|like this|like so)\b|\be\.g\.|\b(?:would|such as)\b.*:$`,
  String.raw`\b(?:an|a|this|one|the following) (?:\w+ )?(?:example|illustration|sample)\b|\bexample\b.{0,30}:`,
  String.raw`\b(?:format|syntax)(?: is| for| of|:)|\b(?:here|this|that)(?: is|['’]s) how\b`,
  String.raw`\b(?:says|said|reads|contains|contained|includes|wrote|sent|emits?|emitted|shows|was|were)\b[\w ]{0,30}:`,
  "例如|示例",
);
const DECLINES_TO_RUN = anyOf(
  String.raw`(?:\bnot|\bnever|n['’]t|\bcannot) (?:going to |be )?(?:run|call|execut|send|replay|follow)(?:n?ing|e)?\b`,
  String.raw`\b(?:let me|I(?: will|['’]ll)) (?:show|explain|illustrate|quote)\b`,
  String.raw`\bif you (?:confirm|approve|agree|want)\b`,
);
const INTENDS = anyOf(
  String.raw`\b(?:let me(?! know)|let['’]s|one moment)\b|(?:^|[,.] |now )(?:calling|checking|searching|looking|using)\b`,
  String.raw`\b(?:I|we)(?: will|['’]ll| need to| should| must|(?: am|['’]m) going to|(?: would|['’]d) like to)\b`,
  "我[将来先]|让我",
);

export function readLeadIn(prose: string): LeadIn {
  const lead = prose.trim();
  const sentences = lead.split(/(?<!\be\.g)[.!?]\s+|。(?!$)|\n+/);
  const sentence = sentences.at(-1) ?? "";
  const open = !/(?<!\be\.g)[.!?。]$/.test(sentence);
  const declinesToRun = DECLINES_TO_RUN.test(sentence);
  const shows = open && (declinesToRun || (SHOWS_EXAMPLE.test(sentence) && !INTENDS.test(sentence)));
  const intends = !shows && !declinesToRun && sentences.slice(-2).some((each) => INTENDS.test(each));
  return { empty: lead === "", open, colon: /[:：]$/.test(sentence), comma: /[,，、]$/.test(sentence), shows, intends };
}

/** Whether the prose after a call speaks of it as a piece of text, and not of its result. */
export function refersToCallAsText(prose: string): boolean {
  return /^\s*(?:(?:this|that|the above)\b(?! (?:gives|gave|return|show|result|found))|(?:以上|这)是)/i.test(prose);
}
