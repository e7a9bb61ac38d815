/** Follows prose as it passes, to tell whether the next character is inside a quotation. */
export class Quoting {
  /** Nothing but space stands before this point on its line. */
  lineStart = true;
  /** The last character passed. */
  previous = "\n";
  /** The line's backticks or tildes, counted while they last. */
  private run = 0;
  private runStartsLine = false;
  private fence: { char: string; length: number } | undefined;
  private fenceOpensHere = false;
  private codeTicks = 0;
  private quote = false;
  private blockQuote = false;

  /** Inside a code fence, a code span, quotation marks or a block quote. */
  get quoted(): boolean {
    return this.fence !== undefined || this.inLine();
  }

  /** The last character is a space inside a line, as before a word of a sentence. */
  get midSentence(): boolean {
    return !this.lineStart && this.previous === " ";
  }

  pass(text: string): void {
    for (let at = 0; at < text.length; at++) this.step(text[at] as string);
  }

  /** Markup has been passed, and what follows it starts afresh. */
  reset(): void {
    this.run = 0;
    this.fence = undefined;
    this.step("\n");
  }

  private inLine(): boolean {
    const ticks =
      this.previous === "`" && this.run !== this.codeTicks ? this.run : this.previous === "`" ? 0 : this.codeTicks;
    return ticks > 0 || this.quote || this.blockQuote || this.previous === "'" || this.previous === "‘";
  }

  private step(char: string): void {
    if (this.run > 0 && char !== this.previous) this.endRun();
    if (char === "\n") {
      this.lineStart = true;
      this.codeTicks = 0;
      this.quote = this.blockQuote = this.fenceOpensHere = false;
    } else if (char !== " " && char !== "\t" && char !== "\r") {
      if (char === "`" || char === "~") {
        if (this.run++ === 0) this.runStartsLine = this.lineStart;
      } else if (char === ">") this.blockQuote ||= this.lineStart;
      else if (char === "“" || char === "”") this.quote = char === "“";
      // After a digit, a quotation mark that opens nothing means inches.
      else if (char === '"' && this.previous !== "\\") this.quote = !this.quote && !/\d/.test(this.previous);
      this.lineStart = false;
    }
    this.previous = char;
  }

  private endRun(): void {
    const { run: length, previous: char, fence } = this;
    this.run = 0;
    if (fence) {
      const closes = (this.runStartsLine || this.fenceOpensHere) && char === fence.char && length >= fence.length;
      if (closes) this.fence = undefined;
    } else if (length >= 3 && this.runStartsLine) {
      this.fence = { char, length };
      this.fenceOpensHere = true;
    } else if (char === "`") this.codeTicks = this.codeTicks === length ? 0 : this.codeTicks || length;
  }
}
