import type { VNode } from "preact";
import { Icon } from "./icons.tsx";

interface Props {
  /** The cursors of this page and of the next. */
  after: string | undefined;
  next: string | undefined;
  labels: [first: string, next: string];
  linkTo(after?: string): string;
}

export function Pager({ after, next, labels, linkTo }: Props): VNode | null {
  if (!after && !next) return null;
  return (
    <nav class="row apart" aria-label="More pages">
      <span>
        {after && (
          <a class="button" href={linkTo()}>
            {labels[0]}
          </a>
        )}
      </span>
      {next && (
        <a class="button" href={linkTo(next)}>
          {labels[1]} <Icon name="chevron" />
        </a>
      )}
    </nav>
  );
}
