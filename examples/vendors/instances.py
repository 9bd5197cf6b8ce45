"""EC2 instances through boto3, each under a hold.

This is tested on moto, an emulator, and never on AWS. The lease is an example: EC2 promises none.
Before you copy it, allow for these differences:

- EC2 makes one instance for a repeated `ClientToken`. moto makes two, so `key_lasts` is not stated.
- EC2's reads are eventually consistent, which `lag` and the lease must cover.
- EC2 lists a terminated instance for about an hour. After that it cannot be read back, or serve as
  the known order on which `find` is tested.
- EC2 bills the time that an instance ran, and this recipe states no `fee`. Its answer has no
  price either, so an instance costs its whole hold.
"""

from typing import TYPE_CHECKING, Any, TypeAlias, TypedDict

import boto3
from botocore.config import Config

import holdback

if TYPE_CHECKING:
    from types_boto3_ec2 import EC2Client
    from types_boto3_ec2.literals import InstanceTypeType
    from types_boto3_ec2.type_defs import InstanceTypeDef

Instance: TypeAlias = dict[str, Any]

TAG = "holdback-key"


class Machine(TypedDict):
    image: str
    type: "InstanceTypeType"


def client_at(url: str, session: boto3.Session) -> "EC2Client":
    """It never retries: an error from a second try would say nothing about the first."""
    config = Config(retries={"total_max_attempts": 1})
    return session.client("ec2", endpoint_url=url, config=config)


def guard_launches(gate: holdback.Gate, ec2: "EC2Client") -> holdback.GuardedFunction:
    @gate.effect(
        "instance",
        supplier="https://ec2.example",
        lease=900,
        lag=300,  # EC2's reads are eventually consistent.
        repeatable=True,  # Terminating twice does no harm.
        ref=lambda instance: instance["InstanceId"],
        done=lambda instance: instance["State"]["Name"] not in ("shutting-down", "terminated"),
    )
    def launch(machine: Machine, *, key: str) -> "InstanceTypeDef":
        try:
            reservation = ec2.run_instances(
                ImageId=machine["image"],
                InstanceType=machine["type"],
                MinCount=1,
                MaxCount=1,
                ClientToken=key,
                TagSpecifications=[
                    {"ResourceType": "instance", "Tags": [{"Key": TAG, "Value": key}]}
                ],
            )
        except ec2.exceptions.ClientError as error:
            if error.response["ResponseMetadata"]["HTTPStatusCode"] in (400, 401, 403):
                raise holdback.NotApplied from error
            raise  # After any other error there may be an instance, so it is looked for.
        return reservation["Instances"][0]

    @launch.find
    def tagged_with(machine: Machine, *, key: str) -> "list[InstanceTypeDef]":
        pages = ec2.get_paginator("describe_instances").paginate(
            Filters=[{"Name": f"tag:{TAG}", "Values": [key]}]
        )
        return list(pages.search("Reservations[].Instances[]"))

    @launch.undo
    def terminate(instance: Instance) -> None:
        ec2.terminate_instances(InstanceIds=[instance["InstanceId"]])

    @launch.verify
    def is_terminated(instance: Instance) -> bool:
        # "Not found" raises, and so shows nothing: a new instance may not be visible yet.
        described = ec2.describe_instances(InstanceIds=[instance["InstanceId"]])
        return described["Reservations"][0]["Instances"][0]["State"]["Name"] == "terminated"

    return launch
