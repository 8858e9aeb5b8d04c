"""The workflow behind `write_report`, and the worker that runs it."""

import asyncio
import os
from datetime import timedelta

from temporalio import activity, workflow
from temporalio.client import Client
from temporalio.worker import Worker

with workflow.unsafe.imports_passed_through():
    import httpx


@activity.defn
async def tell_task(verb: str, text: str) -> bool:
    """Says whether the task is still wanted. Temporal retries it while the app is down."""
    address = os.environ.get("CALLBACK_ADDR", "127.0.0.1:3001")
    url = f"http://{address}/tasks/{activity.info().workflow_id}/{verb}"
    async with httpx.AsyncClient(trust_env=False) as http:
        return bool((await http.post(url, content=text)).raise_for_status().json())


@workflow.defn
class Report:
    @workflow.run
    async def run(self, chapters: int) -> str:
        for chapter in range(1, chapters + 1):
            if not await self.tell("report", f"Writing chapter {chapter}"):
                return "abandoned"
            # A durable timer stands for the work.
            await workflow.sleep(timedelta(seconds=1))
        await self.tell("finish", f"The report has {chapters} chapters.")
        return "written"

    async def tell(self, verb: str, text: str) -> bool:
        told: bool = await workflow.execute_activity(
            tell_task, args=[verb, text], start_to_close_timeout=timedelta(seconds=10)
        )
        return told


async def main() -> None:
    client = await Client.connect(os.environ.get("TEMPORAL_ADDRESS", "127.0.0.1:7233"))
    await Worker(client, task_queue="reports", workflows=[Report], activities=[tell_task]).run()


if __name__ == "__main__":
    asyncio.run(main())
