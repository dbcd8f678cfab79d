/** The frame around every page, and the choice of page. */
import type { VNode } from "preact";
import { useEffect, useState } from "preact/hooks";
import { parseRoute } from "../api/route.ts";
import type { Session } from "../api/snapshot.ts";
import { Notice } from "./common/layout.tsx";
import { LivePage, Warning } from "./common/live.tsx";
import { useLocation } from "./common/location.ts";
import { type Answer, ask, delay } from "./common/server.ts";
import { ThemeButton } from "./theme-button.tsx";
import { ChecksView } from "./views/checks.tsx";
import { OperatorView } from "./views/operator.tsx";
import { OverviewView } from "./views/overview.tsx";
import { PatchView } from "./views/patch.tsx";
import { PlanView } from "./views/plan.tsx";
import { RedkeyView } from "./views/redkey.tsx";
import { WorkloadView } from "./views/workload.tsx";

export function App(): VNode {
  const answer = useSession();
  const session = answer?.is === "answered" ? answer.value : undefined;
  const { pathname } = useLocation();
  const links = Object.entries({ "/": "Overview", "/doctor": "Doctor", ...(session?.hasPlan && { "/plan": "Plan" }) });
  return (
    <>
      <header class="bar">
        <span class="brand">
          <img src="/icon.svg" alt="" width="26" height="26" />
          Keelson
        </span>
        <nav>
          {links.map(([href, label]) => (
            <a key={href} href={href} aria-current={href === pathname ? "page" : undefined}>
              {label}
            </a>
          ))}
        </nav>
        <span class="cluster" title="The API server">
          {session?.cluster}
        </span>
        <ThemeButton />
      </header>
      <main tabIndex={-1}>
        {answer === undefined && <p class="empty waiting">Loading…</p>}
        {answer !== undefined && answer.is !== "answered" && <Warning freshness={answer} />}
        {session && <Page key={pathname} path={pathname} session={session} />}
      </main>
    </>
  );
}

function useSession(): Answer<Session> | undefined {
  const [answer, setAnswer] = useState<Answer<Session>>();
  useEffect(() => {
    if (answer?.is === "answered") return;
    void delay(answer ? 1000 : 0).then(async () => setAnswer(await ask<Session>("/session")));
  }, [answer]);
  return answer;
}

function Page({ path, session }: { readonly path: string; readonly session: Session }): VNode {
  const route = parseRoute(path);
  const inNamespace = (kind: string, namespace: string): VNode => (
    <>
      {kind} in{" "}
      {[undefined, namespace].includes(session.namespace) ? (
        <a href={`/?namespace=${namespace}`}>{namespace}</a>
      ) : (
        namespace
      )}
    </>
  );
  switch (route?.page) {
    case "overview": {
      const context = session.namespace === undefined ? "All namespaces" : `Namespace ${session.namespace}`;
      return <LivePage path="/overview" title="Overview" context={context} view={OverviewView} />;
    }
    case "doctor":
      return <LivePage path={path} title="Doctor" context="Keelson's own install" canRefresh view={ChecksView} />;
    case "deployment":
    case "statefulset": {
      const context = inNamespace(route.page === "deployment" ? "Deployment" : "StatefulSet", route.namespace);
      return <LivePage path={path} title={route.name} context={context} view={WorkloadView} />;
    }
    case "redkey":
      return (
        <LivePage path={path} title={route.name} context={inNamespace("Redkey", route.namespace)} view={RedkeyView} />
      );
    case "patch":
      return (
        <LivePage path={path} title={route.name} context={inNamespace("Patch", route.namespace)} view={PatchView} />
      );
    case "operator":
      return <LivePage path={path} title={route.name} context="Operator" view={OperatorView} />;
    case "plan":
      if (!session.hasPlan)
        return (
          <Notice tone="plain" title="There is no plan.">
            To see one, give keelson ui your manifests with -f or -k.
          </Notice>
        );
      return <LivePage path={path} title="Plan" context="What your manifests would do" canRefresh view={PlanView} />;
    case undefined:
      return <Notice tone="plain" title="There is no such page." />;
  }
}
