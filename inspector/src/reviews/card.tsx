// One request for a person: what led to it, what will happen, and then what did.
import type { VNode } from "preact";
import { useContext, useLayoutEffect, useRef } from "preact/hooks";
import { scope } from "../api.ts";
import { link, search } from "../router.ts";
import { SharedContext } from "../shared.ts";
import { Labelled, Notice, When } from "../ui/parts.tsx";
import { oneLine, Text, Value } from "../ui/value.tsx";
import { Background } from "./background.tsx";
import { Deciding } from "./deciding.tsx";
import { isApprover, kindOf, titleOf } from "./kinds.ts";
import { Outcome } from "./outcome.tsx";
import type { Tracked } from "./requests.ts";

const SECOND_TAP_MS = 1000;

interface Props {
  tracked: Tracked;
  /** Set in the inbox, where the run is not in view. */
  inInbox?: boolean;
  checkbox?: VNode;
}

export function ReviewCard({ tracked, inInbox, checkbox }: Props): VNode {
  const { request, status, tool } = tracked;
  const { id, agent, runId, message, args, givenArgs, result, requestedAt, deadline } = request;
  const { viewer } = useContext(SharedContext);
  const card = useRef<HTMLElement>(null);
  const kind = kindOf(request);
  const isOpen = status.state === "open";
  // Only a viewer who may choose among scopes is shown another's request.
  const otherScopePath =
    viewer?.scopes.length && request.scope !== scope ? location.pathname + search({ scope: request.scope }) : "";

  // A card never shrinks, so no other card's button slides under a finger that taps again.
  const keepHeight = (): void => card.current?.style.setProperty("min-height", `${card.current.offsetHeight}px`);
  const keepPlace = (): void => {
    keepHeight();
    card.current?.focus({ preventScroll: true });
  };
  // An open card takes its own height again once a second tap is no longer likely.
  const keepPlaceBriefly = (): void => {
    keepPlace();
    setTimeout(() => card.current?.matches(".open") && card.current.style.removeProperty("min-height"), SECOND_TAP_MS);
  };
  const wasOpen = useRef(isOpen);
  if (wasOpen.current && !isOpen) (card.current?.contains(document.activeElement) ? keepPlace : keepHeight)();
  useLayoutEffect(() => {
    wasOpen.current = isOpen;
  });

  return (
    <article
      ref={card}
      class={isOpen ? "card review open" : "card review"}
      aria-labelledby={`review-${id}`}
      tabIndex={-1}
    >
      <header>
        {checkbox}
        <div>
          <h2 id={`review-${id}`}>
            <Text text={titleOf(request)} whole />
          </h2>
          <p class="faint">
            {kind.name}
            {request.role && ` for ${oneLine(request.role)}`}
            {inInbox && (
              <>
                {otherScopePath && ` · ${oneLine(request.scope ?? "Default scope")}`} · {oneLine(agent)} ·{" "}
                <a href={otherScopePath + link("runs", runId)}>{oneLine(runId)}</a>
              </>
            )}
            {" · "}
            <When at={requestedAt} />
          </p>
        </div>
      </header>
      <div class={inInbox ? "sides" : undefined}>
        {inInbox && <Background context={tracked} />}
        <div class="stack">
          {kind.title && <Text text={message} whole />}
          {args && Object.keys(args).length + Number(request.kind !== "input") > 0 && (
            <div class="well stack">
              {!isApprover(request) && (
                <div>
                  <code class="name">{oneLine(request.tool ?? "")}</code>
                  <div class="faint">{tool?.description && <Text text={tool.description} />}</div>
                </div>
              )}
              <Value value={isApprover(request) ? args.value : args} whole />
              {givenArgs && !isApprover(request) && (
                <details>
                  <summary>As they were given, before defaults and transforms</summary>
                  <Value value={givenArgs} whole />
                </details>
              )}
            </div>
          )}
          {result !== undefined && (
            <div class="well">
              <Labelled label="Result">
                <Value value={result} whole />
              </Labelled>
            </div>
          )}
        </div>
      </div>
      <footer>
        {isOpen ? (
          <>
            <p class="faint">
              {kind.consequence}
              {deadline !== undefined && (
                <b class="deadline">
                  {` ${kind.atDeadline} `}
                  <When at={deadline} />.
                </b>
              )}
            </p>
            {status.served === false && (
              <Notice tone="warn">
                This server does not have the agent "{oneLine(agent)}". Your decision is stored, but nothing runs until
                a process that has it takes the run up.
              </Notice>
            )}
            {tracked.mayDecide ? (
              <Deciding tracked={tracked} onSend={keepPlace} onBack={keepPlaceBriefly} />
            ) : (
              <Notice tone="plain">Only someone with the role "{oneLine(request.role ?? "")}" may decide this.</Notice>
            )}
          </>
        ) : (
          <Outcome tracked={tracked} />
        )}
      </footer>
    </article>
  );
}
