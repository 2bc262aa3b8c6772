def test_a_probe_may_name_any_host_and_nothing_else_may(client, db):
    assert client.get("/healthz", headers={"Host": "10.0.3.17:8000"}).status_code == 200
    assert client.get("/", headers={"Host": "10.0.3.17:8000"}).status_code == 400
