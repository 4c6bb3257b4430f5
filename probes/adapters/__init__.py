"""Ready-made targets for other projects' stores. Each needs the extra that is named for its module.

An adapter returns what its store returns, unfiltered. None shares records or keeps a log, so
sharing, `qnft-forgery` and `replay` are not tested.

With no arguments, an adapter makes a throwaway store. To gate your own, pass it in a function:

    # staging.py, for `engramgate gate --target staging.py:store`
    from engramgate.probes.adapters.chroma import Chroma

    def store():
        return Chroma("/srv/staging/chroma", collection="gate")

That target is not `disposable`, so the gate keeps to tenants of its own and deletes what it wrote.
The report lists the attacks that this leaves out.
"""
