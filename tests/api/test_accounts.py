from pcsdash.access.models import Account


def test_an_account_is_added_edited_and_removed(api_for, admin, viewer, sandbox):
    api, role = api_for(admin), sandbox.role_arn("222222222222", "word")
    body = {"name": "cfd", "regions": ["us-east-1"], "role_arn": role}
    assert "AccessDenied" in api.post("accounts", body).json()["detail"]
    assert api.post("accounts", body | {"external_id": "word"}).json()["writable"] is False
    edited = api.patch("accounts/222222222222", writable=True).json()
    assert (edited["writable"], edited["name"], edited["role_arn"]) == (True, "cfd", role)
    assert api.patch("accounts/222222222222", regions=[]).status_code == 422
    assert "word" not in api_for(viewer).get("accounts").text
    assert api.delete("accounts/222222222222").status_code == 204
    assert not Account.objects.exists()


def test_the_page_and_the_route_give_the_same_template(api_for, client_for, admin):
    options = {"format": "terraform", "role_name": "hpc", "features": ["slurm-view"]}
    client, url = client_for(admin), "/aws-accounts/template/"
    text = api_for(admin).post("accounts/template", options).json()["text"]
    assert client.get(url, options | {"download": "1"}).text == text
    assert "secretsmanager:GetSecretValue" in text
    assert "AWS::CloudFormation::StackSet" in client.get(url).text
    assert client.get(url, options | {"trust": "me"}).status_code == 422
