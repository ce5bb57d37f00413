import pytest

from cubind import cublaslt

from .support import close, randn, require_gpu

torch = require_gpu("torch")


def test_matmul_with_an_epilogue():
    F32, Attribute = cublaslt.DataType.R_32F, cublaslt.MatmulDescAttributes
    a, b, d, bias, stream = (
        randn(16, 32).T,
        randn(8, 16).T,
        randn(8, 32).T,
        randn(32),
        torch.cuda.Stream(),
    )
    op = cublaslt.MatmulDesc(cublaslt.ComputeType.COMPUTE_32F, F32)
    op.set_attribute(Attribute.EPILOGUE, cublaslt.Epilogue.RELU_BIAS)
    op.set_attribute(Attribute.BIAS_POINTER, bias.clone())
    ad, bd, dd = (cublaslt.MatrixLayout(F32, *each.shape, each.shape[0]) for each in (a, b, d))
    stream.wait_stream(torch.cuda.current_stream())
    with cublaslt.Handle() as handle:
        found = handle.matmul_algo_get_heuristic(op, ad, bd, dd, dd, cublaslt.MatmulPreference(), 4)
        algo = found[0].algo
        assert handle.matmul_algo_check(op, ad, bd, dd, dd, algo).workspaceSize == 0
        handle.matmul(op, 2.0, a, ad, b, bd, 0.0, None, dd, d, dd, algo, None, stream)
        stream.synchronize()
        close(d, (2 * a @ b + bias[:, None]).relu())
        with pytest.raises(ValueError, match="a has 512 bytes, but 2048"):
            handle.matmul(op, 2.0, b, ad, b, bd, 0.0, d, dd, d, dd)


def test_algorithms_and_transform():
    F32, handle = cublaslt.DataType.R_32F, cublaslt.Handle()
    types = cublaslt.ComputeType.COMPUTE_32F, *[F32] * 5
    first = handle.matmul_algo_get_ids(*types)[0]
    algo, Config = handle.matmul_algo_init(*types, first), cublaslt.MatmulAlgoConfigAttributes
    capabilities = {
        each: cublaslt.matmul_algo_cap_get_attribute(algo, each)
        for each in cublaslt.MatmulAlgoCapAttributes
        if not cublaslt._library.needed_for(each)
    }
    assert isinstance(capabilities[cublaslt.MatmulAlgoCapAttributes.TILE_IDS], tuple)
    tile = cublaslt.MatmulTile.TILE_64X64
    cublaslt.matmul_algo_config_set_attribute(algo, Config.TILE_ID, tile)
    config = {each: cublaslt.matmul_algo_config_get_attribute(algo, each) for each in Config}
    assert config[Config.ID] == first and config[Config.TILE_ID] is tile
    op, a, c = cublaslt.MatrixTransformDesc(F32), randn(4, 4), randn(4, 4)
    op.set_attribute(cublaslt.MatrixTransformDescAttributes.TRANSA, cublaslt.Operation.T)
    layout = cublaslt.MatrixLayout(F32, 4, 4, 4)
    handle.matrix_transform(op, 3.0, a, layout, 0.0, None, None, c, layout)
    close(c, 3 * a.T)
