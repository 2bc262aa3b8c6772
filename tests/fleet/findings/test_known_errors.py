import pytest

from pcsdash.fleet.findings.known_errors import known_error

CAUSES = {
    "You must specify at least 1 security group in securityGroupIds or in your launch template.": (
        "names a security group"
    ),
    "The launch template with provided ID and version has no image ID set, and the request doesn't specify "
    "an amiId.": "names an AMI",
    "Cannot use securityGroupIds with a launch template that defines NetworkInterfaces.": "interfaces",
    "AWS PCS couldn't find the key pair you specified in sshKeyName: admin.": "no key pair",
    "You don't have permission to perform ec2:DescribeKeyPairs.": "caller's permissions",
}


@pytest.mark.parametrize("message", CAUSES)
def test_errors_about_instance_settings_are_recognised(message):
    assert CAUSES[message] in known_error("ValidationException", message).cause
